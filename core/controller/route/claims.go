package route

import (
	"net/http"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	routing "github.com/polyfn/polyfn/api/routing/v1alpha1"
)

// addressKey identifies an address that Functions can conflict on. A host name is the same address on every listener,
// so port is set only if host is empty.
type addressKey struct {
	port       int32
	host, path string
}

func newAddressKey(port int32, match routing.RouteMatch) addressKey {
	if match.Host != "" {
		port = 0
	}
	return addressKey{port: port, host: match.Host, path: match.Path}
}

// methodSet is a set of HTTP methods. The empty set allows all methods.
type methodSet []string

func (m methodSet) allows(method string) bool {
	return len(m) == 0 || slices.Contains(m, method) ||
		method == http.MethodHead && slices.Contains(m, http.MethodGet)
}

func (m methodSet) overlaps(other methodSet) bool {
	return len(m) == 0 || len(other) == 0 ||
		slices.ContainsFunc(m, other.allows) || slices.ContainsFunc(other, m.allows)
}

// intersect returns the methods that both m and other allow. The sets must overlap, because an empty result allows all
// methods.
func (m methodSet) intersect(other methodSet) methodSet {
	if len(m) == 0 {
		return other
	}
	commonMethods := sets.New[string]()
	for _, method := range slices.Concat(m, other) {
		if m.allows(method) && other.allows(method) {
			commonMethods.Insert(method)
		}
	}
	return sets.List(commonMethods)
}

type reservation struct {
	function types.NamespacedName
	methods  methodSet
}

// conflict is a match rule whose address another Function owns.
type conflict struct {
	match routing.RouteMatch
	owner types.NamespacedName
}

// reservationTable tracks the owner of each address. FunctionRoutes persist it: an address is reserved before a route
// that has it is written, and released only after a route without it is written, so stored routes never overlap.
type reservationTable struct {
	mu           sync.Mutex
	reservations map[addressKey][]reservation
	waiters      map[addressKey]sets.Set[types.NamespacedName]
	// keysByFunction lists the addresses that each Function owns or waits for.
	keysByFunction map[types.NamespacedName]sets.Set[addressKey]
}

func newReservationTable() *reservationTable {
	return &reservationTable{
		reservations:   map[addressKey][]reservation{},
		waiters:        map[addressKey]sets.Set[types.NamespacedName]{},
		keysByFunction: map[types.NamespacedName]sets.Set[addressKey]{},
	}
}

// reserveAddresses removes the conflicting match rules from publicRoute, and reserves the remaining ones for fn. If fn
// owns an address and requests a method that another Function owns, it keeps only its previous methods.
func (t *reservationTable) reserveAddresses(fn types.NamespacedName, publicRoute *routing.Public) []conflict {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.keysByFunction[fn] == nil {
		t.keysByFunction[fn] = sets.New[addressKey]()
	}

	var grantedMatches []routing.RouteMatch
	var conflicts []conflict
	for _, match := range publicRoute.Matches {
		key := newAddressKey(publicRoute.Port, match)
		t.keysByFunction[fn].Insert(key)
		ownReservation, conflictingReservation := t.findOverlappingReservations(key, fn, publicRoute.Methods)
		if conflictingReservation != nil {
			conflicts = append(conflicts, conflict{match: match, owner: conflictingReservation.function})
			if t.waiters[key] == nil {
				t.waiters[key] = sets.New[types.NamespacedName]()
			}
			t.waiters[key].Insert(fn)
			if ownReservation == nil {
				continue
			}
			publicRoute.Methods = ownReservation.methods.intersect(publicRoute.Methods)
		}
		grantedMatches = append(grantedMatches, match)
	}
	publicRoute.Matches = grantedMatches

	for _, match := range grantedMatches {
		key := newAddressKey(publicRoute.Port, match)
		isReserved := slices.ContainsFunc(t.reservations[key], func(entry reservation) bool {
			return entry.function == fn && slices.Equal(entry.methods, publicRoute.Methods)
		})
		if !isReserved {
			t.reservations[key] = append(t.reservations[key], reservation{function: fn, methods: publicRoute.Methods})
		}
	}
	return conflicts
}

func (t *reservationTable) findOverlappingReservations(key addressKey, fn types.NamespacedName, desiredMethods methodSet) (ownReservation, conflictingReservation *reservation) {
	for _, entry := range t.reservations[key] {
		switch {
		case !entry.methods.overlaps(desiredMethods):
		case entry.function != fn:
			conflictingReservation = &entry
		case ownReservation == nil:
			ownReservation = &entry
		}
	}
	return ownReservation, conflictingReservation
}

// commitReservations releases the reservations of fn that are not in storedRoute, and returns the Functions that wait
// for them. fn remains a waiter for the addresses in conflicts.
func (t *reservationTable) commitReservations(fn types.NamespacedName, storedRoute *routing.Public, conflicts []conflict) []types.NamespacedName {
	storedKeys, pendingKeys := sets.New[addressKey](), sets.New[addressKey]()
	if storedRoute != nil {
		for _, match := range storedRoute.Matches {
			storedKeys.Insert(newAddressKey(storedRoute.Port, match))
		}
		for _, c := range conflicts {
			pendingKeys.Insert(newAddressKey(storedRoute.Port, c.match))
		}
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	unblockedFunctions := sets.New[types.NamespacedName]()
	for key := range t.keysByFunction[fn] {
		if !pendingKeys.Has(key) && t.waiters[key].Delete(fn).Len() == 0 {
			delete(t.waiters, key)
		}
		previousCount := len(t.reservations[key])
		t.reservations[key] = slices.DeleteFunc(t.reservations[key], func(entry reservation) bool {
			return entry.function == fn && (!storedKeys.Has(key) || !slices.Equal(entry.methods, storedRoute.Methods))
		})
		if len(t.reservations[key]) < previousCount {
			unblockedFunctions = unblockedFunctions.Union(t.waiters[key])
		}
		if len(t.reservations[key]) == 0 {
			delete(t.reservations, key)
		}
	}
	if t.keysByFunction[fn] = storedKeys.Union(pendingKeys); t.keysByFunction[fn].Len() == 0 {
		delete(t.keysByFunction, fn)
	}
	return unblockedFunctions.Delete(fn).UnsortedList()
}
