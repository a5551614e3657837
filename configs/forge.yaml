# A vendor that is compiled: `oppflow build -c configs/forge.yaml`. docs/compile.md explains it.
# Its compiler is a STAND-IN that runs g++. No NPU can load the kernels.
format_version: 1
out: ../artifacts/forge

vendors:
  - root: ../examples/forge
    exclude: [toolkit/]
    compile:
      command: bash build.sh --pkg --soc=$OPPFLOW_SOC -j$OPPFLOW_JOBS
      setup: ../examples/forge/toolkit/set_env.sh
