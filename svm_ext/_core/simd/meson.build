layers += {'simd': ['loops']}
foreach name : ['formulas', 'loops', 'vector']
  contracts += fs.copyfile(src / 'simd' / name + '.pxd')
endforeach
