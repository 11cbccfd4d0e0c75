version: 0.1
log: {level: warn, accesslog: {disabled: true}}
http: {addr: "{{.Registry}}"}
storage:
  delete: {enabled: true}
  filesystem: {rootdirectory: "{{.Cache}}/images"}
