apiVersion: v2
name: podtailor
description: Fits every CI job pod to a named runner profile.
type: application
version: 0.3.0
appVersion: "0.3.0"
kubeVersion: ">=1.30.0-0"
