layers += {'io': ['model_text']}
