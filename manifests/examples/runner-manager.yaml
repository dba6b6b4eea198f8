# An hour for a runner manager to finish its jobs on a rollout or a drain.
# Put the label on the manager's own pod template.
#
# A labelled manager needs the webhook up to start; an unlabelled one does not.
# If the manager's chart can set the grace period itself, prefer that.
apiVersion: v1
kind: ConfigMap
metadata:
  name: runner-manager
  namespace: podtailor-system
  labels:
    gocdnext.io/runner-profiles: "true"
data:
  profiles.yaml: |
    name: runner-manager
    termination_grace_seconds: 3600
