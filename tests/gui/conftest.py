collect_ignore = ["in_window.py"]  # test_window.py runs it, in a process of its own.
