layers += {'kernels': [
  'block_kernel', 'cached_kernel', 'conversions', 'formula_kernel', 'kernel', 'matrix_kernel', 'points',
  'remote_kernel', 'rounding', 'row_cache', 'truncated_kernel',
]}
foreach name : ['kernel', 'points', 'rounding', 'row_cache']
  contracts += fs.copyfile(src / 'kernels' / name + '.pxd')
endforeach
