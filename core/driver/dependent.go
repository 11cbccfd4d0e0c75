package driver

import "sigs.k8s.io/controller-runtime/pkg/client"

// Dependent is a kind whose objects block the deletion of the Serverless that they use. The controller caches
// all objects of the kind, not only managed ones.
type Dependent struct {
	Kind    client.Object
	NewList func() client.ObjectList
	// Uses returns the names of the Serverless resources that an object of Kind requires.
	Uses func(client.Object) []string
}
