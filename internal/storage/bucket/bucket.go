// Package bucket reads and writes small objects under one prefix of an S3 bucket.
package bucket

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

const (
	// MaxObjectBytes is more than the size of any object that Cubby writes.
	MaxObjectBytes = 64 << 20
	requestTimeout = time.Minute
)

var (
	// ErrMissing is returned for an object that the bucket does not have.
	ErrMissing = errors.New("the bucket has no such object")
	// ErrUnreachable marks a failure that may pass by itself.
	ErrUnreachable = errors.New("the bucket does not answer")
)

// Bucket is a client for the objects under one prefix of an S3 bucket. It is safe for concurrent use.
type Bucket struct {
	client       *minio.Client
	name, prefix string
}

type location struct {
	endpoint, name, prefix string
	secure                 bool
}

// errBadAddress does not quote the address, which may hold a secret.
var errBadAddress = errors.New("it must be s3://BUCKET/PREFIX, " +
	"or for another service than Amazon's https://HOST/BUCKET/PREFIX, with no login or query")

func parse(address string) (location, error) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || u.User != nil || u.RawQuery != "" || u.Host == "" {
		return location{}, errBadAddress
	}
	cleanPath := strings.Trim(path.Clean("/"+u.Path), "/")
	if u.Scheme == "s3" {
		return location{endpoint: "s3.amazonaws.com", name: u.Host, prefix: cleanPath, secure: true}, nil
	}
	name, prefix, _ := strings.Cut(cleanPath, "/")
	if name == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return location{}, errBadAddress
	}
	return location{endpoint: u.Host, name: name, prefix: prefix, secure: u.Scheme == "https"}, nil
}

// Open returns a client, and sends nothing yet.
// It takes its credentials from Amazon's usual environment variables, and never from a metadata service.
func Open(address string, roots *x509.CertPool) (*Bucket, error) {
	at, err := parse(address)
	if err != nil {
		return nil, err
	}
	id := strings.TrimSpace(os.Getenv("AWS_ACCESS_KEY_ID"))
	secret := strings.TrimSpace(os.Getenv("AWS_SECRET_ACCESS_KEY"))
	if id == "" || secret == "" {
		return nil, errors.New("set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY for it")
	}
	transport, err := minio.DefaultTransport(at.secure)
	if err != nil {
		return nil, err
	}
	transport.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	client, err := minio.New(at.endpoint, &minio.Options{
		Creds:      credentials.NewStaticV4(id, secret, os.Getenv("AWS_SESSION_TOKEN")),
		Region:     cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")),
		Secure:     at.secure,
		Transport:  transport,
		MaxRetries: 3,
	})
	if err != nil {
		return nil, err
	}
	return &Bucket{client: client, name: at.name, prefix: at.prefix}, nil
}

// explain turns the S3 client's error into ErrMissing, ErrUnreachable, or a message for the operator.
func (b *Bucket) explain(err error) error {
	switch reply := minio.ToErrorResponse(err); {
	case err == nil:
		return nil
	case reply.Code == minio.NoSuchKey:
		return ErrMissing
	case reply.Code == minio.NoSuchBucket:
		return fmt.Errorf("there is no bucket %s; make it first", b.name)
	case reply.StatusCode == http.StatusForbidden || reply.StatusCode == http.StatusUnauthorized:
		return fmt.Errorf("bucket %s refuses the credentials in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY: %.80s",
			b.name, reply.Code)
	case reply.StatusCode/100 == 3 || (reply.StatusCode/100 == 4 && reply.StatusCode != http.StatusTooManyRequests):
		return fmt.Errorf("bucket %s answers %d: %.200s", b.name, reply.StatusCode, reply.Message)
	}
	return fmt.Errorf("%w: %w", ErrUnreachable, err)
}

// Put stores an object.
func (b *Bucket) Put(ctx context.Context, name string, content []byte) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err := b.client.PutObject(ctx, b.name, path.Join(b.prefix, name), bytes.NewReader(content), int64(len(content)),
		minio.PutObjectOptions{DisableMultipart: true, SendContentMd5: true, DisableContentSha256: true})
	return b.explain(err)
}

// Get returns an object, or its first MaxObjectBytes.
func (b *Bucket) Get(ctx context.Context, name string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	core := minio.Core{Client: b.client}
	object, info, _, err := core.GetObject(ctx, b.name, path.Join(b.prefix, name), minio.GetObjectOptions{})
	if err != nil {
		return nil, b.explain(err)
	}
	defer object.Close()
	content := bytes.NewBuffer(make([]byte, 0, min(max(info.Size, 0), MaxObjectBytes)+bytes.MinRead))
	_, err = content.ReadFrom(io.LimitReader(object, MaxObjectBytes))
	return content.Bytes(), b.explain(err)
}

// Delete removes an object, if it is there.
func (b *Bucket) Delete(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	err := b.explain(b.client.RemoveObject(ctx, b.name, path.Join(b.prefix, name), minio.RemoveObjectOptions{}))
	if errors.Is(err, ErrMissing) {
		return nil
	}
	return err
}
