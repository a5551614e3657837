format_version: 1
out: out
baseline: baseline.json
keep_going: true
keep_runs: 5
profile: default
rules: {unknown-key: error}
schedule: {cron: "0 3 * * *", timezone: Asia/Shanghai}
alerts: [{block: custom-webhook/pager, when: [crash]}]
vendors:
  - root: project
    name: acme
    key_format: compiler
    exclude: [old/]
    required_ops: {ascend910b: [A]}
