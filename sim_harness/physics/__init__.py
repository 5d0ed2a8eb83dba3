"""MuJoCo simulates wheeled robots among walls. Lengths are in metres, from the maze's south-west corner."""
