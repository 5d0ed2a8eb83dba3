"""A study makes many runs and compares them.

`sweep` lists the runs, `batches` turns them into rows, `csv_file` stores the rows, and `run` drives all three.
`grouping` and `table` summarise the rows into `entries`.
`table_text`, `plot` and `captions` show that summary, and `output` writes it to files.
"""
