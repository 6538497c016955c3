package guest

import (
	"errors"
	"fmt"
	"syscall"

	"cubby/internal/guest/proto/wire"
)

// failf returns an error that reaches the server with its cause.
func failf(cause wire.Cause, format string, args ...any) error {
	return &wire.Failure{Cause: cause, Message: fmt.Sprintf(format, args...)}
}

// asFailure converts any error for the wire. A system error's number decides the cause.
func asFailure(err error) *wire.Failure {
	if failure, ok := errors.AsType[*wire.Failure](err); ok {
		return failure
	}
	errno, _ := errors.AsType[syscall.Errno](err)
	return &wire.Failure{Cause: causeOf(errno), Message: err.Error()}
}

func causeOf(errno syscall.Errno) wire.Cause {
	switch errno {
	case syscall.ENOENT:
		return wire.CauseNoFile
	case syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG:
		return wire.CauseDiskFull
	case syscall.ENOTEMPTY, syscall.EEXIST, syscall.EBUSY, syscall.ETXTBSY:
		return wire.CauseConflict
	case syscall.EISDIR, syscall.ENOTDIR, syscall.ENAMETOOLONG, syscall.ELOOP, syscall.EINVAL,
		syscall.EROFS, syscall.EPERM, syscall.EACCES, syscall.E2BIG, syscall.ENXIO:
		return wire.CauseInvalid
	case syscall.EAGAIN, syscall.ENOMEM, syscall.EMFILE, syscall.ENFILE:
		return wire.CauseBusy
	default:
		return wire.CauseOther
	}
}

// aboutPath rewords a system error to name the path that the user gave, and not the agent's temporary path.
func aboutPath(path string, err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return failf(causeOf(errno), "%q: %v", path, errno)
	}
	return err
}
