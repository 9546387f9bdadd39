# Run with: promtool test rules alerts_test.yml
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - series: 'ddptop_findings{instance="node7",job_id="3f9a61c2",kind="job_died",severity="critical"}'
        values: "_ 1x4"
      - series: 'ddptop_findings{instance="node7",job_id="3f9a61c2",kind="headroom",severity="info"}'
        values: "1x10"
      - series: 'ddptop_sample_age_seconds{instance="node7"}'
        values: "1x5 70"
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 2m
        exp_samples:
          - {labels: '{alertname="TrainingCritical"}', value: 1}
      - expr: count(ALERTS{alertname="GPUDriverHung"})
        eval_time: 6m
        exp_samples:
          - {labels: "{}", value: 1}
  # Each of these kinds raises its own alert and no other, and none while it is only info.
  - interval: 1m
    input_series:
      - series: 'ddptop_findings{instance="node7",job_id="3f9a61c2",kind="straggler",severity="warning"}'
        values: "1x10"
      - series: 'ddptop_findings{instance="node7",job_id="77aa01bc",kind="straggler",severity="info"}'
        values: "1x10"
      - series: 'ddptop_findings{instance="node7",job_id="3f9a61c2",kind="starved",severity="warning"}'
        values: "1x10"
      - series: 'ddptop_findings{instance="node7",job_id="77aa01bc",kind="starved",severity="info"}'
        values: "1x10"
      - series: 'ddptop_findings{instance="node7",job_id="3f9a61c2",kind="cpu_limit",severity="warning"}'
        values: "1x10"
      - series: 'ddptop_findings{instance="node7",job_id="77aa01bc",kind="cpu_limit",severity="info"}'
        values: "1x10"
      - series: 'ddptop_findings{instance="node7",job_id="3f9a61c2",kind="slow_gpu",severity="warning"}'
        values: "1x10"
      - series: 'ddptop_findings{instance="node7",job_id="77aa01bc",kind="slow_gpu",severity="info"}'
        values: "1x10"
      - series: 'ddptop_findings{instance="node7",job_id="3f9a61c2",kind="host_memory",severity="warning"}'
        values: "1x10"
      - series: 'ddptop_findings{instance="node7",job_id="77aa01bc",kind="host_memory",severity="info"}'
        values: "1x10"
      - series: 'ddptop_findings{instance="node7",job_id="3f9a61c2",kind="stall",severity="warning"}'
        values: "1x10"
      - series: 'ddptop_findings{instance="node7",job_id="c0ffee12",kind="host_memory",severity="critical"}'
        values: "1x10"
    promql_expr_test:
      - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples:
          - {labels: '{alertname="TrainingHostMemory",severity="critical"}', value: 1}
          - {labels: '{alertname="TrainingHostMemory",severity="warning"}', value: 1}
      - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="TrainingHostMemory",severity="critical"}', value: 1}
          - {labels: '{alertname="TrainingStraggler",severity="warning"}', value: 1}
          - {labels: '{alertname="TrainingStarved",severity="warning"}', value: 1}
          - {labels: '{alertname="TrainingCPULimit",severity="warning"}', value: 1}
          - {labels: '{alertname="TrainingSlowGPU",severity="warning"}', value: 1}
          - {labels: '{alertname="TrainingHostMemory",severity="warning"}', value: 1}
          - {labels: '{alertname="TrainingWarning",severity="warning"}', value: 1}
    alert_rule_test:
      - alertname: TrainingStarved
        eval_time: 6m
        exp_alerts:
          - exp_labels: {instance: node7, job_id: 3f9a61c2, kind: starved, severity: warning}
            exp_annotations:
              summary: Job 3f9a61c2 on node7 waits for data
              description: "`ddptop stacks` on the node shows where its loader workers are."
  # A summary reads well without a job.
  - interval: 1m
    input_series:
      - series: 'ddptop_findings{instance="node7",kind="host_memory",severity="warning"}'
        values: "1x10"
      - series: 'ddptop_findings{instance="node7",kind="gpu_fault",severity="critical"}'
        values: "1x10"
    alert_rule_test:
      - alertname: TrainingHostMemory
        eval_time: 1m
        exp_alerts:
          - exp_labels: {instance: node7, kind: host_memory, severity: warning}
            exp_annotations:
              summary: A process on node7 is running out of RAM or /dev/shm
              description: "`ddptop` on the node says what grows, and how much is left."
      - alertname: TrainingCritical
        eval_time: 1m
        exp_alerts:
          - exp_labels: {instance: node7, kind: gpu_fault, severity: critical}
            exp_annotations:
              summary: gpu_fault on node7
              description: "Run `ddptop` or `ddptop report` on the node for the numbers and the advice."
