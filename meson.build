project(
  'svm_ext', 'c', 'cython',
  version: '0.1.0',
  meson_version: '>= 1.3',
  default_options: ['buildtype=release', 'c_std=gnu11'],
)

py = import('python').find_installation(pure: false)

install_subdir(
  'svm_ext',
  install_dir: py.get_install_dir(),
  install_tag: 'python-runtime',
  exclude_files: ['_core/meson.build'],
  exclude_directories: ['__pycache__', '_core/__pycache__'],
)
subdir('svm_ext/_core')
