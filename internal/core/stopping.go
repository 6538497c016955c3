package core

// ErrStopping is the cause of calls that are cut short because the server stops.
var ErrStopping = Errorf(CodeNotReady, "the server is stopping; its sandboxes and their commands go on when it is back")
