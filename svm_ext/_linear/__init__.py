"""The problems of LinearSVC and LinearSVR, and their predictions."""
