"""All that touches live objects and processes. Each part imports only from those before it.

install/       puts a plan in force, and takes it back
arguments      reads the arguments of `rewrite` and `plan`
schedule/      installs later: as modules are imported, or in a phase
status         tells what is in force
exit_report    says at a process's exit what was scheduled and is not in force
launch/        brings transforms to every process of a job
"""
