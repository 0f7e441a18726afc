project(
  'svm_ext', 'c', 'cython',
  version: '0.2.0',
  meson_version: '>= 1.3',
  default_options: ['buildtype=release', 'c_std=gnu11'],
)

py = import('python').find_installation(pure: false)

subdir('svm_ext/_core')

build_files = ['_core/meson.build']
foreach layer : layers.keys()
  build_files += '_core' / layer / 'meson.build'
endforeach
caches = ['__pycache__']
foreach package : [
  '_cluster', '_core', '_diagnose', '_estimators', '_interop', '_io', '_kernels', '_linear', '_model', '_search',
  '_training', '_utils', 'plot',
]
  caches += package / '__pycache__'
endforeach
foreach layer : layers.keys()
  caches += '_core' / layer / '__pycache__'
endforeach
install_subdir(
  'svm_ext',
  install_dir: py.get_install_dir(),
  install_tag: 'python-runtime',
  exclude_files: build_files,
  exclude_directories: caches,
)
