package client

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
)

// LogOptions select which logs to read.
type LogOptions struct {
	// Follow streams until the context ends, and includes replicas that start later.
	Follow bool
	// Build reads the logs of the newest build instead of the handler's.
	Build bool
	// Tail limits each replica to its last lines. A negative number means all.
	Tail int64
	// Since omits lines older than this duration. Zero omits none.
	Since time.Duration
	// Prefix starts each line with its pod's name.
	Prefix bool
}

// StreamLogs copies function's logs to out, one complete line at a time.
func (c *Client) StreamLogs(ctx context.Context, function *Function, options LogOptions, out io.Writer) error {
	if function.Status.LogFile != "" && !options.Build {
		return c.streamLogFile(ctx, function.Status.LogFile, options, out)
	}
	// A warm pod that serves during scale from zero has no revision label, so select all pods without JobNameLabel.
	selector := meta.LabelFunction + "=" + function.Name + ",!" + batchv1.JobNameLabel
	if options.Build {
		selector = meta.LabelFunction + "=" + function.Name + "," + meta.LabelBuild
	}
	pods, err := c.kube.CoreV1().Pods(function.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return err
	}
	slices.SortStableFunc(pods.Items, func(a, b corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	if options.Build && len(pods.Items) > 0 {
		pods.Items = pods.Items[len(pods.Items)-1:]
	}
	if len(pods.Items) == 0 && !options.Follow {
		return newNoPodsError(function, options.Build)
	}

	reader := podReader{client: c, options: options, out: out, seenContainerIDs: map[string]bool{}}
	if options.Follow {
		return reader.followLogs(ctx, function.Namespace, selector, pods)
	}
	for i := range pods.Items {
		for _, container := range reader.selectNewContainers(&pods.Items[i]) {
			if err := reader.copyLogs(ctx, &pods.Items[i], container); err != nil {
				return err
			}
		}
	}
	return nil
}

func newNoPodsError(function *Function, isBuild bool) error {
	if !isBuild {
		return fmt.Errorf("%s has no pod to read: it is scaled to zero, has not started, or its backend stores the logs; see `polyfn describe %[1]s`", function.Name)
	}
	if buildCondition := function.Condition(v1alpha2.ConditionBuildReady); buildCondition != nil && buildCondition.Status != metav1.ConditionTrue {
		return fmt.Errorf("%s has no build pod; build status: %s", function.Name, buildCondition.Message)
	}
	return fmt.Errorf("%s has no build pod: its source needed none, or the pod was deleted", function.Name)
}

// podReader merges the output of containers.
type podReader struct {
	client  *Client
	options LogOptions
	// seenContainerIDs holds the IDs of the containers that have been or are being read.
	seenContainerIDs map[string]bool

	writeMu sync.Mutex
	out     io.Writer
}

// selectNewContainers returns the containers of pod that have started since the last call, and records them in
// seenContainerIDs. It selects every container if options.Build is set, and otherwise only the handler's container.
func (r *podReader) selectNewContainers(pod *corev1.Pod) []string {
	var names []string
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		isSelected := r.options.Build || status.Name == getHandlerContainer(pod)
		if isSelected && status.ContainerID != "" && !r.seenContainerIDs[status.ContainerID] {
			r.seenContainerIDs[status.ContainerID] = true
			names = append(names, status.Name)
		}
	}
	return names
}

func getHandlerContainer(pod *corev1.Pod) string {
	if name := pod.Annotations["kubectl.kubernetes.io/default-container"]; name != "" {
		return name
	}
	return pod.Spec.Containers[0].Name
}

func (r *podReader) followLogs(ctx context.Context, namespace, selector string, pods *corev1.PodList) error {
	group, ctx := errgroup.WithContext(ctx)
	if r.options.Build {
		group.SetLimit(2) // One goroutine runs the watch and one copies a build step, so steps are printed in order.
	}
	startLogStreams := func(pod *corev1.Pod) {
		for _, container := range r.selectNewContainers(pod) {
			group.Go(func() error { return r.copyLogs(ctx, pod, container) })
		}
	}
	source := &cache.ListWatch{WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
		options.LabelSelector = selector
		return r.client.kube.CoreV1().Pods(namespace).Watch(ctx, options)
	}}
	group.Go(func() error {
		for i := range pods.Items {
			startLogStreams(&pods.Items[i])
		}
		_, err := watchtools.Until(ctx, pods.ResourceVersion, source, func(event watch.Event) (bool, error) {
			pod, ok := event.Object.(*corev1.Pod)
			if !ok {
				return false, apierrors.FromObject(event.Object)
			}
			if event.Type != watch.Deleted {
				startLogStreams(pod)
			}
			return false, nil
		})
		return err
	})
	return group.Wait()
}

func (r *podReader) copyLogs(ctx context.Context, pod *corev1.Pod, container string) error {
	options := &corev1.PodLogOptions{Container: container, Follow: r.options.Follow}
	if r.options.Tail >= 0 {
		options.TailLines = &r.options.Tail
	}
	if r.options.Since > 0 {
		options.SinceSeconds = new(int64((r.options.Since + time.Second - 1) / time.Second))
	}
	stream, err := r.client.kube.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, options).Stream(ctx)
	if apierrors.IsNotFound(err) || apierrors.IsBadRequest(err) {
		return nil // The pod or its container was just deleted.
	}
	if err != nil {
		return err
	}
	defer func() { _ = stream.Close() }()

	prefix := ""
	if r.options.Prefix {
		prefix = "[" + pod.Name + "] "
	}
	for lines := bufio.NewReader(stream); ; {
		line, readErr := lines.ReadString('\n')
		if readErr != nil && line != "" {
			line += "\n"
		}
		if line != "" {
			if err := r.writeLine(prefix + line); err != nil {
				return err
			}
		}
		if errors.Is(readErr, io.EOF) {
			return nil
		}
		if readErr != nil {
			return readErr
		}
	}
}

func (r *podReader) writeLine(line string) error {
	r.writeMu.Lock()
	defer r.writeMu.Unlock()
	_, err := io.WriteString(r.out, line)
	return err
}
