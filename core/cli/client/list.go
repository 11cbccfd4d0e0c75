package client

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/tools/pager"

	"github.com/polyfn/polyfn/api/meta"
)

const pageSize = 500

// Query selects Functions.
type Query struct {
	// Namespace is empty for all namespaces.
	Namespace string
	// Selector is a label selector.
	Selector string
}

// List returns the Functions that match query, sorted by namespace and name.
func (c *Client) List(ctx context.Context, query Query) ([]*Function, error) {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return c.getFunctionClient(query.Namespace).List(ctx, options)
	})
	var functions []*Function
	err := pages.EachListItem(ctx, metav1.ListOptions{LabelSelector: query.Selector, Limit: pageSize}, func(item runtime.Object) error {
		raw, _ := item.(*unstructured.Unstructured) // The dynamic client returns only Unstructured items.
		function, err := decodeFunction(raw, nil)
		functions = append(functions, function)
		return err
	})
	return functions, err
}

// ListTable returns kubectl's table for the Functions in names or, if names is empty, for the Functions that match
// query. The API server renders it, so no source code is transferred. If query.Namespace is empty, each row includes
// its object's metadata.
func (c *Client) ListTable(ctx context.Context, query Query, names ...string) (*metav1.Table, error) {
	if len(names) == 0 {
		names = []string{""}
	}
	table := &metav1.Table{}
	for _, name := range names {
		for continueToken, hasMorePages := "", true; hasMorePages; hasMorePages = continueToken != "" {
			page, err := c.getTablePage(ctx, query, name, continueToken)
			if err != nil {
				return nil, err
			}
			table.ColumnDefinitions = page.ColumnDefinitions
			table.Rows = append(table.Rows, page.Rows...)
			continueToken = page.Continue
		}
	}
	return table, nil
}

func (c *Client) getTablePage(ctx context.Context, query Query, name, continueToken string) (*metav1.Table, error) {
	includePolicy := metav1.IncludeNone
	if query.Namespace == "" {
		includePolicy = metav1.IncludeMetadata
	}
	request := c.kube.CoreV1().RESTClient().Get().
		AbsPath("apis", functionResource.Group, functionResource.Version).
		NamespaceIfScoped(query.Namespace, query.Namespace != "").
		Resource(functionResource.Resource).
		SetHeader("Accept", "application/json;as=Table;v=v1;g=meta.k8s.io").
		Param("includeObject", string(includePolicy))
	if name != "" {
		request.Name(name)
	} else {
		request.Param("labelSelector", query.Selector).Param("limit", fmt.Sprint(pageSize)).Param("continue", continueToken)
	}
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	body, _ := result.Raw()
	page := &metav1.Table{}
	if err := json.Unmarshal(body, page); err != nil {
		return nil, fmt.Errorf("read the list of Functions: %w", err)
	}
	for i, row := range page.Rows {
		if row.Object.Raw == nil {
			continue
		}
		page.Rows[i].Object.Object = &metav1.PartialObjectMetadata{}
		if err := json.Unmarshal(row.Object.Raw, page.Rows[i].Object.Object); err != nil {
			return nil, fmt.Errorf("read the list of Functions: %w", err)
		}
	}
	return page, nil
}

// ListNamespaces returns the names of the cluster's namespaces.
func (c *Client) ListNamespaces(ctx context.Context) ([]string, error) {
	return extractNames(c.dynamic.Resource(corev1.SchemeGroupVersion.WithResource("namespaces")).List(ctx, metav1.ListOptions{}))
}

// ListServerlesses returns the names of the Serverless resources in the system namespace.
func (c *Client) ListServerlesses(ctx context.Context) ([]string, error) {
	return extractNames(c.dynamic.Resource(serverlessResource).Namespace(meta.SystemNamespace).List(ctx, metav1.ListOptions{}))
}

func extractNames(list *unstructured.UnstructuredList, err error) ([]string, error) {
	if err != nil {
		return nil, err
	}
	names := make([]string, len(list.Items))
	for i, item := range list.Items {
		names[i] = item.GetName()
	}
	return names, nil
}
