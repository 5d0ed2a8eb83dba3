"""A real trial's result is worked out here, from either of two sources.

`fleet collect` reads the robots' `journals` after the trial. `fleet watch` is `polling` the nodes as it runs: the
`watcher` hands their `listed_visits` to a `live_trial`, which rebuilds the entries that the journals would hold.

Both so arrive at a list of `RobotRun`s, one for each run of a robot's program, and share all that follows.
`trial_result` deals the runs to robots (`roster`), converts their `distances` into steps of the maze, checks them
against the `trial_setup` (`maze_mismatches`), and makes the summary, with the `task_results`. Each source adds the
problems that only it sees.
"""
