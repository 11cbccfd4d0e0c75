package ocisim

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

var (
	displayNamePattern = regexp.MustCompile(`^[A-Za-z0-9_-]{1,255}$`)
	configKeyPattern   = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	tagKeyPattern      = regexp.MustCompile(`^[!-\-/-~]{1,100}$`) // A key is printable ASCII without spaces or dots.
)

// validateDocument returns an error for each of the service's constraints that d violates.
func (k *kind) validateDocument(d document) error {
	var s settings
	if err := d.decode(&s); err != nil {
		return err
	}
	if !displayNamePattern.MatchString(s.DisplayName) {
		return fmt.Errorf("invalid displayName %q", s.DisplayName)
	}
	validateKind := s.validateFunction
	if k == applications {
		validateKind = s.validateApplication
	}
	return errors.Join(validateKind(), s.validateConfig(), s.validateTags())
}

func (s settings) validateApplication() error {
	if len(s.SubnetIDs) == 0 {
		return errors.New("subnetIds is empty")
	}
	if architectures[s.Shape] == nil {
		return fmt.Errorf("invalid shape %q", s.Shape)
	}
	return nil
}

func (s settings) validateFunction() error {
	step := max(10, 40*128/int(max(s.Memory, 1)))
	switch {
	case !slices.Contains([]int64{128, 256, 512, 1024, 2048, 3072}, s.Memory):
		return fmt.Errorf("invalid memoryInMBs %d", s.Memory)
	case s.Timeout < 5 || s.Timeout > 300:
		return fmt.Errorf("timeoutInSeconds %d is not between 5 and 300", s.Timeout)
	case s.Provisioned.Strategy == "CONSTANT" && (s.Provisioned.Count <= 0 || s.Provisioned.Count%step != 0):
		return fmt.Errorf("provisioned concurrency must be a multiple of %d", step)
	}
	return nil
}

func (s settings) validateConfig() error {
	sizeBytes := 0
	for key, value := range s.Config {
		if !configKeyPattern.MatchString(key) {
			return fmt.Errorf("invalid config key %q", key)
		}
		sizeBytes += len(key) + len(value)
	}
	if sizeBytes > 4096 {
		return fmt.Errorf("config has %d bytes, more than 4096", sizeBytes)
	}
	return nil
}

func (s settings) validateTags() error {
	errs, definedTagCount := []error{validateTagSet(s.FreeformTags)}, 0
	for _, tags := range s.DefinedTags {
		errs = append(errs, validateTagSet(tags))
		definedTagCount += len(tags)
	}
	if len(s.FreeformTags) > 10 || definedTagCount > 64 || len(newJSONResponse(0, []any{s.FreeformTags, s.DefinedTags}).body) > 5<<10 {
		errs = append(errs, errors.New("tags exceed 10 free-form, 64 defined or 5 KB"))
	}
	return errors.Join(errs...)
}

func validateTagSet(tags map[string]string) error {
	seenKeys := map[string]bool{}
	for key, value := range tags {
		if !tagKeyPattern.MatchString(key) || utf8.RuneCountInString(value) > 256 || seenKeys[strings.ToLower(key)] {
			return fmt.Errorf("invalid tag %q", key)
		}
		seenKeys[strings.ToLower(key)] = true
	}
	return nil
}
