apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
cgroupDriver: cgroupfs
failSwapOn: false
oomScoreAdj: 0
featureGates: {KubeletInUserNamespace: true}
# Eviction is disabled: disk and memory usage are the host's, and do not depend on the cluster.
evictionHard: {memory.available: "0%", nodefs.available: "0%", imagefs.available: "0%"}
imageGCHighThresholdPercent: 100
volumePluginDir: /var/lib/kubelet/volume-plugins
clusterDNS: ["{{.Node}}"]
clusterDomain: "{{.Domain}}"
resolvConf: "{{.State}}/resolv.conf"
maxPods: 500
serializeImagePulls: false
registryPullQPS: 0
