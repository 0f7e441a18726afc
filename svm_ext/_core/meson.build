# Compile src/ into the package svm_ext._core.

fs = import('fs')
cc = meson.get_compiler('c')
src = meson.project_source_root() / 'src'

# Cython finds a .pxd by its module's full name, so they are copied to that path in the build tree.
contracts = []
foreach name : [
  'block', 'buffer', 'cache', 'expansion', 'formulas', 'gradient', 'kernel', 'platform',
  'points', 'simd', 'solver', 'team', 'variables', 'vector', 'working_set',
]
  contracts += fs.copyfile(src / name + '.pxd')
endforeach

# A sanitized build also checks every index into a typed array.
checked = get_option('b_sanitize') not in ['', 'none']
directives = ','.join(
  'boundscheck=@0@'.format(checked), 'initializedcheck=@0@'.format(checked),
  'wraparound=False', 'cdivision=True', 'cpow=True', 'infer_types=True', 'auto_pickle=False',
)

# Multiply-adds are fused only where the source says so; results then do not depend on inlining.
c_args = ['-ffp-contract=off', '-fno-math-errno', '-fno-trapping-math']

modules = {}
foreach name : [
  'batch', 'block', 'cache', 'cached', 'copies', 'expansion', 'gradient', 'kernel', 'model_text',
  'points', 'probability', 'readouts', 'simd', 'solver', 'sources', 'team', 'variables', 'working_set',
]
  modules += {name: [name, []]}
endforeach

instruction_sets = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  c_args += '-msse4.2'
  instruction_sets += {'avx2': ['-mavx2', '-mfma'], 'avx512': ['-mavx512f', '-mavx512dq', '-mavx512vl', '-mfma']}
endif
foreach name, flags : instruction_sets
  modules += {
    f'loops_@name@_float32': ['loops', flags],
    f'loops_@name@_float64': ['loops', flags + '-DSVM_EXT_DOUBLE'],
  }
endforeach

foreach name, recipe : modules
  translated = custom_target(
    input: src / recipe[0] + '.pyx',
    output: name + '.c',
    depfile: name + '.c.dep',
    depends: contracts,
    command: [
      meson.get_compiler('cython').cmd_array(), '-3', '--depfile', '--fast-fail', '-X', directives,
      '-I', meson.project_build_root(), '--module-name', 'svm_ext._core.' + name, '@INPUT@', '-o', '@OUTPUT@',
    ],
  )
  py.extension_module(
    name, translated,
    c_args: c_args + recipe[1],
    include_directories: '../../src',
    dependencies: cc.find_library('m', required: false),
    install: true,
    subdir: 'svm_ext/_core',
  )
endforeach
