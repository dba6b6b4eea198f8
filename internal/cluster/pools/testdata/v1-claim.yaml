# A cache's claim in format version 1. Every later release must read it, so this file never changes.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: podtailor-cache-506dbcf0d8290bbdd835870177439083-0
  namespace: ci
  labels:
    app.kubernetes.io/managed-by: podtailor
    gocdnext.io/cache-pool: 506dbcf0d8290bbdd835870177439083
  annotations:
    gocdnext.io/cache: '{"namespace":"ci","profile":"p","cache":"go","requester":"runner","runner":"gitlab","projectID":"5385","project":"web/shop","trusted":true,"size":"1Gi","trustedRefs":"main","maxAge":"7d"}'
    gocdnext.io/cache-state: '{"token":"5CZGT3HP2ULWFM4KUXXA7VJQ6N","since":"2026-12-01T12:00:00Z","jobs":3}'
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
