layers += {'solver': [
  'batch', 'certificate', 'decomposition', 'interior_point', 'low_rank', 'newton_system',
  'residuals', 'second_order', 'solver', 'start', 'stopping', 'subproblem', 'variables', 'working_matrix', 'working_set',
]}
foreach name : [
  'certificate', 'decomposition', 'interior_point', 'low_rank', 'newton_system', 'residuals',
  'second_order', 'solver', 'start', 'stopping', 'subproblem', 'variables', 'working_matrix', 'working_set',
]
  contracts += fs.copyfile(src / 'solver' / name + '.pxd')
endforeach
