# Prometheus alert rules for `ddptop serve`. Findings have already settled, so most need no further wait.
# A finding raises one alert, which has its severity. That of a card, or of a lone process, has no job_id.
groups:
  - name: ddptop
    rules:
      - alert: TrainingStraggler
        expr: ddptop_findings{kind="straggler", severity!="info"} > 0
        for: 5m
        annotations:
          summary: "One rank holds up job {{ $labels.job_id }} on {{ $labels.instance }}"
          description: "`ddptop` on the node names the rank and, where it can read stacks, its line."
      - alert: TrainingStarved
        expr: ddptop_findings{kind="starved", severity!="info"} > 0
        for: 5m
        annotations:
          summary: "{{ with $labels.job_id }}Job {{ . }}{{ else }}A process{{ end }} on {{ $labels.instance }} waits for data"
          description: "`ddptop stacks` on the node shows where its loader workers are."
      - alert: TrainingCPULimit
        expr: ddptop_findings{kind="cpu_limit", severity!="info"} > 0
        for: 5m
        annotations:
          summary: "{{ with $labels.job_id }}Job {{ . }}{{ else }}A process{{ end }} on {{ $labels.instance }} is kept on too few cores"
          description: "`ddptop` on the node says whether affinity, Slurm or a quota keeps it there."
      - alert: TrainingSlowGPU
        expr: ddptop_findings{kind="slow_gpu", severity!="info"} > 0
        for: 5m
        annotations:
          summary: "A GPU on {{ $labels.instance }} is behind its peers in job {{ $labels.job_id }}"
          description: "`ddptop` on the node names the card, and its clock, power limit or link."
      # The kernel may kill the job within minutes, so this does not wait.
      - alert: TrainingHostMemory
        expr: ddptop_findings{kind="host_memory", severity!="info"} > 0
        annotations:
          summary: "{{ with $labels.job_id }}Job {{ . }}{{ else }}A process{{ end }} on {{ $labels.instance }} is running out of RAM or /dev/shm"
          description: "`ddptop` on the node says what grows, and how much is left."
      # Every other kind.
      - alert: TrainingCritical
        expr: ddptop_findings{severity="critical", kind!~"straggler|starved|cpu_limit|slow_gpu|host_memory"} > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.kind }} on {{ $labels.instance }}{{ with $labels.job_id }}, job {{ . }}{{ end }}"
          description: "Run `ddptop` or `ddptop report` on the node for the numbers and the advice."
      - alert: TrainingWarning
        expr: ddptop_findings{severity="warning", kind!~"straggler|starved|cpu_limit|slow_gpu|host_memory"} > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.kind }} on {{ $labels.instance }}{{ with $labels.job_id }}, job {{ . }}{{ end }}"
          description: "Run `ddptop` on the node for the numbers and the advice."
      - alert: GPUDriverHung
        expr: ddptop_sample_age_seconds > 60
        labels:
          severity: critical
        annotations:
          summary: "The NVIDIA driver on {{ $labels.instance }} does not answer"
          description: "Look for an Xid in dmesg. The node likely needs a reboot."
