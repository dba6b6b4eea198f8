apiVersion: v1
kind: Service
metadata:
  {{- include "podtailor.metadata" (dict "root" $) | nindent 2 }}
spec:
  type: ClusterIP
  selector:
    {{- include "podtailor.selector" . | nindent 4 }}
  ports:
    - name: webhook
      port: 443
      targetPort: webhook
    - name: metrics
      port: 8080
      targetPort: metrics
