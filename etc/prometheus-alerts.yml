# Alerts on the metrics in gate.prometheus_file. List this file under rule_files in prometheus.yml.
groups:
  - name: gpuenv
    rules:
      - alert: GpuenvNodeDrained
        expr: gpuenv_node_drained == 1
        labels: {severity: warning}
        annotations:
          summary: "The gate has drained {{ $labels.instance }}. After the repair, run `gpuenv resume` there."

      - alert: GpuenvNodeFailing
        expr: gpuenv_node_verdict{verdict="failed"} == 1 unless ignoring (verdict) gpuenv_node_drained == 1
        # After a boot, the first health check can come before the fabric manager is ready.
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} fails a GPU check, but is still in service. `gpuenv fleet` says why."

      - alert: GpuenvManyNodesFailing
        expr: sum(gpuenv_node_verdict{verdict="failed"}) >= 3 and on () avg(gpuenv_node_verdict{verdict="failed"}) > 0.1
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} GPU nodes fail. Look for a shared cause, such as the driver, gres.conf or the cooling."

      - alert: GpuenvCheckWarned
        expr: gpuenv_check_status{status="warned"} == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has a warning from {{ $labels.check }}. Run `gpuenv evidence` there."

      - alert: GpuenvNodeUnchecked
        expr: gpuenv_node_verdict{verdict="unchecked"} == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Some checks cannot run on {{ $labels.instance }}. `journalctl -t gpuenv` there says why."

      - alert: GpuenvNodeSilent
        expr: time() - max without (gpu, model, port) (gpuenv_checked_timestamp_seconds) > 24 * 3600
        labels: {severity: warning}
        annotations:
          summary: "The gate has not run on {{ $labels.instance }} for a day. Check Prolog and HealthCheckProgram."

      - alert: GpuenvRepeatOffender
        expr: gpuenv_recent_faults >= 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.gpu }} on {{ $labels.instance }} has had {{ $value }} faults in 30 days."

      - alert: GpuenvSlowGpu
        expr: |
          gpuenv_bandwidth_bytes_per_second{check="memory-bandwidth", gpu=~"GPU-.*"}
            < on (model) group_left ()
          0.85 * quantile by (model) (0.5, gpuenv_bandwidth_bytes_per_second{check="memory-bandwidth", gpu=~"GPU-.*"})
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.gpu }} on {{ $labels.instance }} has under 85% of its model's memory bandwidth."
