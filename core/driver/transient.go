package driver

import "slices"

// IsTransient reports whether err is a non-nil, unclassified error.
func IsTransient(err error) bool {
	_, isClassified := AsClassified(err)
	return err != nil && !isClassified
}

// SelectError combines the results of independent steps. It returns the first transient error, so that the
// reconcile is retried, or else the first error, or else nil.
func SelectError(errs ...error) error {
	errs = slices.DeleteFunc(slices.Clone(errs), func(err error) bool { return err == nil })
	if len(errs) == 0 {
		return nil
	}
	return errs[max(0, slices.IndexFunc(errs, IsTransient))]
}
