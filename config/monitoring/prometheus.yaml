# Scrape jobs for a Prometheus inside the cluster. Its account must be able to list and watch pods.
scrape_configs:
  - job_name: polyfn
    # The gateway's and the controller's "namespace" is that of a Function, not their own.
    honor_labels: true
    kubernetes_sd_configs:
      - role: pod
        namespaces: {names: [polyfn-system]}
        selectors: [{role: pod, label: app.kubernetes.io/name=polyfn}]
    relabel_configs:
      - {source_labels: [__meta_kubernetes_pod_container_port_name], regex: metrics, action: keep}
      - {source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_component], target_label: component}
      - {source_labels: [__meta_kubernetes_pod_name], target_label: pod}

  - job_name: polyfn-functions
    # A tenant controls these pods, so they cannot override target labels, and scrapes are limited in size.
    sample_limit: 1000
    kubernetes_sd_configs:
      - role: pod
        selectors: [{role: pod, label: polyfn.io/revision}]
    relabel_configs:
      - {source_labels: [__meta_kubernetes_pod_container_port_name], regex: http-metrics, action: keep}
      - {source_labels: [__meta_kubernetes_namespace], target_label: namespace}
      - {source_labels: [__meta_kubernetes_pod_label_polyfn_io_function], target_label: function}
      - {source_labels: [__meta_kubernetes_pod_label_polyfn_io_revision], target_label: revision}
      - {source_labels: [__meta_kubernetes_pod_name], target_label: pod}
