# The controller starts build and schedule pods from its own image, which it reads from its
# environment. This applies an overlay's `images` to that variable too.
images:
  - kind: Deployment
    path: spec/template/spec/containers[]/env[]/value
