layers += {'linear': [
  'columns', 'coordinates', 'design', 'dual_descent', 'duality_gap', 'hessian', 'line_search', 'linear_solver',
  'newton', 'proximal_newton', 'rounds', 'smoothing', 'subspace', 'truncated_newton',
]}
foreach name : [
  'columns', 'coordinates', 'design', 'dual_descent', 'duality_gap', 'hessian', 'line_search', 'linear_solver',
  'loss', 'newton', 'problem', 'programme', 'proximal_newton', 'smoothing', 'subspace', 'truncated_newton',
]
  contracts += fs.copyfile(src / 'linear' / name + '.pxd')
endforeach
