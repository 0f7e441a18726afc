modules_with_contracts = [
  'active_set', 'certificate', 'coordinate_start', 'decomposition', 'interior_point', 'newton_system', 'residuals',
  'second_order', 'solver', 'start', 'stopping', 'subproblem', 'variables', 'working_matrix', 'working_set',
]
layers += {'solver': modules_with_contracts + 'batch'}
foreach name : modules_with_contracts + 'method_choice'
  contracts += fs.copyfile(src / 'solver' / name + '.pxd')
endforeach
