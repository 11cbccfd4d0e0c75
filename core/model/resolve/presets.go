package resolve

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/polyfn/polyfn/core/driver"
)

// presets holds requests and limits, in millicores and MiB.
var presets = map[string]struct{ cpu, cpuLimit, memory, memoryLimit int64 }{
	"XS":        {50, 150, 64, 256},
	"S":         {100, 200, 128, 256},
	"M":         {200, 400, 256, 512},
	"L":         {400, 800, 512, 1024},
	"XL":        {800, 1600, 1024, 2048},
	"local-dev": {200, 400, 200, 400},
	"slow":      {200, 700, 200, 700},
	"normal":    {500, 1100, 700, 1100},
	"fast":      {900, 1700, 1100, 1100},
}

// Preset returns the size of the preset called name. The CRDs reject names that are not in presets.
func Preset(name string) driver.Size {
	p := presets[name]
	return driver.Size{Profile: name, Resources: corev1.ResourceRequirements{
		Requests: newResourceList(p.cpu, p.memory),
		Limits:   newResourceList(p.cpuLimit, p.memoryLimit),
	}}
}

func newResourceList(millicores, mebibytes int64) corev1.ResourceList {
	return corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(millicores, resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(mebibytes<<20, resource.BinarySI),
	}
}
