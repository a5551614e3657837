- id: oppflow-check
  name: oppflow check
  description: Check the operators whose sources, op-info or binary configs have changed.
  entry: oppflow check
  language: python
  files: (^|/)(op_(host|kernel|kernel_aicpu|graph|api|info_cfg[^/]*)/.*\.(cpp|h|ini|json)|CMakeLists\.txt|ascendc_config\.json)$
  exclude: (^|/)(tests?|templates?)/|_runtime_kb\.json$
  # One process for all files, because it spreads the work over the cores itself.
  require_serial: true
- id: oppflow-fix
  name: oppflow fix
  description: Make the safe fixes in the changed files, and in those that must agree with them.
  entry: oppflow fix
  language: python
  files: (^|/)(op_(host|kernel|kernel_aicpu|graph|api|info_cfg[^/]*)/.*\.(cpp|h|ini|json)|CMakeLists\.txt|ascendc_config\.json)$
  exclude: (^|/)(tests?|templates?)/|_runtime_kb\.json$
  # Two processes could each want to change the same file.
  require_serial: true
