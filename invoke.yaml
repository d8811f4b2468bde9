# Merges the selection across the command line, and turns errors and signals into the documented exit codes.
tasks:
  executor_class: rocm_accept.tasks.executor.Executor
