layers += {'training': ['coefficient_table', 'equal_rows', 'platt']}
