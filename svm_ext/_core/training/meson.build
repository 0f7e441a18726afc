layers += {'training': ['coefficient_table', 'platt']}
