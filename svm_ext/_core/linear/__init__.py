"""The solver behind LinearSVC and LinearSVR."""
