package driver

import (
	"errors"
	"fmt"
	"time"
)

// ErrorClass identifies the event that resolves an error. An unclassified error is transient and is retried with
// backoff.
type ErrorClass int

const (
	// ClassInProgress is an incomplete operation. Its condition is Unknown, and a watch event or an enqueue follows.
	ClassInProgress ErrorClass = iota
	// ClassBlocked is a failure that can resolve without a change to the Function, such as a missing Secret. Its
	// condition is False, and a watch event, an enqueue or RetryAfter triggers the retry.
	ClassBlocked
	// ClassStalled is a failure that only a change to the Function or its Serverless resolves.
	ClassStalled
)

// Error is a classified error, with a reason and message suitable for a status condition.
type Error struct {
	Class ErrorClass
	// Reason is one CamelCase word.
	Reason string
	// RetryAfter requests a retry after this delay, for cases in which no watch event follows.
	RetryAfter time.Duration
	// LacksCapacity marks a failure that additional capacity resolves, often within a request's timeout.
	// The gateways keep requests queued instead of rejecting them.
	LacksCapacity bool

	cause error
}

// InProgress returns an error of ClassInProgress.
func InProgress(reason, format string, args ...any) *Error {
	return &Error{Class: ClassInProgress, Reason: reason, cause: fmt.Errorf(format, args...)}
}

// Blocked returns an error of ClassBlocked.
func Blocked(reason, format string, args ...any) *Error {
	return &Error{Class: ClassBlocked, Reason: reason, cause: fmt.Errorf(format, args...)}
}

// Stalled returns an error of ClassStalled.
func Stalled(reason, format string, args ...any) *Error {
	return &Error{Class: ClassStalled, Reason: reason, cause: fmt.Errorf(format, args...)}
}

// BlockedOnCapacity returns an error of ClassBlocked with LacksCapacity set.
func BlockedOnCapacity(reason, format string, args ...any) *Error {
	err := Blocked(reason, format, args...)
	err.LacksCapacity = true
	return err
}

// WithRetryAfter returns a copy of e with RetryAfter set to delay.
func (e *Error) WithRetryAfter(delay time.Duration) *Error {
	copied := *e
	copied.RetryAfter = delay
	return &copied
}

func (e *Error) Error() string { return e.cause.Error() }
func (e *Error) Unwrap() error { return e.cause }

// AsClassified returns the Error in err's chain, if there is one.
func AsClassified(err error) (*Error, bool) { return errors.AsType[*Error](err) }
