# Polyfn's image. Required.
image: ""
# PEM certificates to trust in addition to the public roots: --set-file caBundle=FILE. Empty keeps the installed bundle.
caBundle: ""
# The class of the registry's volume. Empty takes the cluster's default.
storageClass: ""
# Gives the registry no volume. Images are rebuilt when its pod is replaced.
ephemeralRegistry: false
# Omits the host-network DaemonSet. Nodes then need an external registry or Istio.
noRegistryProxy: false
# A Secret in polyfn-system with an external registry for the default Serverless.
registrySecret: ""
# Omits fixed user and group ids. It is detected automatically, except by helm template.
openShift: false
