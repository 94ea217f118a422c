apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  gizmo: {{ .Values.gizmo | quote }}
