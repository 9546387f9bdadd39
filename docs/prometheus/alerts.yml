# Prometheus alert rules for `ddptop serve`. Findings have already settled, so most need no further wait.
groups:
  - name: ddptop
    rules:
      - alert: TrainingCritical
        expr: ddptop_findings{severity="critical"} > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.kind }} on {{ $labels.instance }}, job {{ $labels.job_id }}"
          description: "Run `ddptop` or `ddptop report` on the node for the numbers and the advice."
      - alert: TrainingWarning
        expr: ddptop_findings{severity="warning"} > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.kind }} on {{ $labels.instance }}, job {{ $labels.job_id }}"
          description: "Run `ddptop` on the node for the numbers and the advice."
      - alert: GPUDriverHung
        expr: ddptop_sample_age_seconds > 60
        labels:
          severity: critical
        annotations:
          summary: "The NVIDIA driver on {{ $labels.instance }} does not answer"
          description: "Look for an Xid in dmesg. The node likely needs a reboot."
