# Compile src/ into the package svm_ext._core.

fs = import('fs')
cc = meson.get_compiler('c')
libm = cc.find_library('m', required: false)
src = meson.project_source_root() / 'src'

# MSVC has no vector types, and GCC does not align the stack for AVX on Windows.
if host_machine.system() == 'windows' and cc.get_id() != 'clang'
  error('On Windows, svm_ext needs Clang for MinGW-w64. docs/development.md says how to get it.')
endif

# Each layer lists its modules. Cython finds a .pxd by its module's full name, so each layer also copies
# those to that path in the build tree.
layers = {}
contracts = []
foreach layer : ['runtime', 'simd', 'linalg', 'kernels', 'solver', 'linear', 'training', 'prediction', 'io']
  subdir(layer)
endforeach

# A sanitized build also checks every index into a typed array.
checked = get_option('b_sanitize') not in ['', 'none']
directives = ','.join(
  'boundscheck=@0@'.format(checked), 'initializedcheck=@0@'.format(checked),
  'wraparound=False', 'cdivision=True', 'cpow=True', 'infer_types=True', 'auto_pickle=False',
  'freethreading_compatible=True',
)

# Multiply-adds are fused only where the source says so; results then do not depend on inlining.
c_args = ['-ffp-contract=off', '-fno-math-errno', '-fno-trapping-math']

# A module has a layer, a source file and some flags of its own.
modules = {}
foreach layer, names : layers
  foreach name : names
    modules += {name: [layer, name, []]}
  endforeach
endforeach

instruction_sets = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  c_args += '-msse4.2'
  instruction_sets += {'avx2': ['-mavx2', '-mfma'], 'avx512': ['-mavx512bw', '-mavx512dq', '-mavx512vl', '-mfma']}
endif
foreach name, flags : instruction_sets
  modules += {
    f'@name@_float32': ['simd', 'target', flags],
    f'@name@_float64': ['simd', 'target', flags + '-DSVM_EXT_DOUBLE'],
  }
endforeach

foreach name, module : modules
  layer = module[0]
  translated = custom_target(
    input: src / layer / module[1] + '.pyx',
    output: name + '.c',
    depfile: name + '.c.dep',
    depends: contracts,
    command: [
      meson.get_compiler('cython').cmd_array(), '-3', '--depfile', '--fast-fail', '-X', directives,
      '-I', meson.project_build_root(), '--module-name', f'svm_ext._core.@layer@.@name@', '@INPUT@', '-o', '@OUTPUT@',
    ],
  )
  py.extension_module(
    name, translated,
    c_args: c_args + module[2],
    include_directories: ['../../src/runtime', '../../src/simd'],
    dependencies: libm,
    install: true,
    subdir: 'svm_ext/_core' / layer,
  )
endforeach
