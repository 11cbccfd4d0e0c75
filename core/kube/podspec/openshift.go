package podspec

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/polyfn/polyfn/core/driver"
)

// These namespace annotations hold the ID ranges that OpenShift admits.
const (
	annotationUserRange   = "openshift.io/sa.scc.uid-range"
	annotationGroupRanges = "openshift.io/sa.scc.supplemental-groups"
)

// idRangePattern matches <start>/<size> and <start>-<end>.
var idRangePattern = regexp.MustCompile(`^(\d{1,10})([/-])(\d{1,10})$`)

// ParseAssignedIDs returns the IDs that OpenShift's restricted security context constraints give to pods in
// namespace: the first of each range. It returns nil if namespace has no user range.
func ParseAssignedIDs(namespace metav1.Object) (*driver.AssignedIDs, error) {
	annotations := namespace.GetAnnotations()
	if annotations[annotationUserRange] == "" {
		return nil, nil //nolint:nilnil // Most clusters assign no IDs.
	}
	userID, err := parseFirstID(namespace, annotationUserRange)
	if err != nil {
		return nil, err
	}
	groupID := userID // OpenShift also defaults the group range to the user range.
	if annotations[annotationGroupRanges] != "" {
		if groupID, err = parseFirstID(namespace, annotationGroupRanges); err != nil {
			return nil, err
		}
	}
	// Pods never run as root, even in a range that starts at 0.
	return &driver.AssignedIDs{UserID: max(userID, 1), GroupID: groupID}, nil
}

// parseFirstID returns the start of the first of the comma-separated ranges in an annotation of namespace.
func parseFirstID(namespace metav1.Object, annotation string) (int64, error) {
	value := namespace.GetAnnotations()[annotation]
	firstRange, _, _ := strings.Cut(value, ",")
	if match := idRangePattern.FindStringSubmatch(strings.TrimSpace(firstRange)); match != nil {
		// Ten digits always fit in an int64.
		start, _ := strconv.ParseInt(match[1], 10, 64)
		end, _ := strconv.ParseInt(match[3], 10, 64)
		if match[2] == "/" {
			end += start - 1
		}
		if start <= end && start <= math.MaxInt32 {
			return start, nil
		}
	}
	return 0, driver.Blocked("InvalidIDRange", "annotation %s=%q of namespace %s is not a range of IDs: expected <start>/<size> or <start>-<end>",
		annotation, value, namespace.GetName())
}
