package gateway

import (
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/polyfn/polyfn/core/gateway/match"
)

// routeTable indexes routes by name, cluster IP and match rule.
type routeTable struct {
	mu          sync.RWMutex
	byName      map[types.NamespacedName]*route
	byClusterIP map[string]*route
	rules       match.Table[*routeRule]
}

func newRouteTable() *routeTable {
	return &routeTable{byName: map[types.NamespacedName]*route{}, byClusterIP: map[string]*route{}}
}

// replace installs nextRoute, or removes the route if nextRoute is nil, and returns the previous version.
func (t *routeTable) replace(name types.NamespacedName, nextRoute *route) *route {
	t.mu.Lock()
	defer t.mu.Unlock()
	oldRoute := t.byName[name]
	if oldRoute != nil {
		delete(t.byName, name)
		for _, c := range oldRoute.rules {
			t.rules.Remove(c.Rule, c)
		}
		for _, ip := range oldRoute.spec.Internal.ClusterIPs {
			if t.byClusterIP[ip] == oldRoute { // ip may have been reassigned to another Service.
				delete(t.byClusterIP, ip)
			}
		}
		oldRoute.next = nextRoute
		close(oldRoute.replaced)
	}
	if nextRoute != nil {
		t.byName[name] = nextRoute
		for _, c := range nextRoute.rules {
			t.rules.Add(c.Rule, c)
		}
		for _, ip := range nextRoute.spec.Internal.ClusterIPs {
			t.byClusterIP[ip] = nextRoute
		}
	}
	return oldRoute
}

func (t *routeTable) findByName(name types.NamespacedName) *route {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.byName[name]
}

func (t *routeTable) findByClusterIP(ip string) *route {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.byClusterIP[ip]
}

func (t *routeTable) findByRule(port int32, host string, path match.Path) (candidates []*routeRule, segmentCount int) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.rules.Find(port, host, path)
}

func (t *routeTable) listNames() []types.NamespacedName {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return slices.Collect(maps.Keys(t.byName))
}

func (t *routeTable) routeCount() int {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return len(t.byName)
}

// countProxiedRoutes counts the Functions whose Service points to the gateways.
func (t *routeTable) countProxiedRoutes() (count int) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for _, r := range t.byName {
		if !r.spec.Internal.Direct {
			count++
		}
	}
	return count
}
