package driver

import (
	"cmp"

	"k8s.io/apimachinery/pkg/types"
)

// ClusterDomain is the DNS suffix of a cluster's Services. The zero value means cluster.local.
type ClusterDomain string

// FormatServiceHost returns the fully qualified host name of service.
func (d ClusterDomain) FormatServiceHost(service types.NamespacedName) string {
	return service.Name + "." + service.Namespace + ".svc." + cmp.Or(string(d), "cluster.local")
}

// FormatServiceURL returns the URL of port 80 of service.
func (d ClusterDomain) FormatServiceURL(service types.NamespacedName) string {
	return "http://" + d.FormatServiceHost(service)
}
