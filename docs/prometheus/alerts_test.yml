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
