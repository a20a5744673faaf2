# frozen_string_literal: true

# Compares the signatures in sig/ with the public methods that the gem really defines.
# RAIDO_TEST_FACES lists the files to require, where only some faces are built.

require "test_helper"
require "rbs"
require "fiddle"
require "yaml"

class SignaturesTest < Minitest::Test
  FOLDER = File.expand_path("../../sig", __dir__)
  GEM_NAMES = /\A(Raido|Numo|Cumo|CA|CScalar|Undef)/

  ENV["RAIDO_DEVICE"] ||= "cpu"
  ENV.fetch("RAIDO_TEST_FACES", "raido/carray raido/jit raido/numo raido/cumo").split.each { |face| require face }

  loader = RBS::EnvironmentLoader.new.tap { |sources| sources.add(path: Pathname(FOLDER)) }
  ENVIRONMENT = RBS::Environment.from_loader(loader).resolve_type_names
  BUILDER = RBS::DefinitionBuilder.new(env: ENVIRONMENT)
  TYPE_NAMES = ENVIRONMENT.class_decls.keys.to_h { |name| [name.to_s.delete_prefix("::"), name] }

  # The public classes and modules, from the top-level ones down.
  def self.modules(parents = [Object], found = [])
    children = parents.flat_map do |parent|
      names = parent.equal?(Object) ? Object.constants.grep(GEM_NAMES) : parent.constants(false)
      names.map { |name| parent.const_get(name) }
    end
    fresh = children.grep(Module).select { |child| child.name&.match?(GEM_NAMES) }.uniq - found - [Raido::Native]
    fresh.empty? ? found : modules(fresh, found + fresh)
  end

  modules.each do |owner|
    define_method("test_#{owner.name}") do
      name = TYPE_NAMES[owner.name]
      assert name, "#{owner} has no signature"
      compare owner, BUILDER.build_instance(name), "#{owner}#"
      compare owner.singleton_class, BUILDER.build_singleton(name), "#{owner}."
    end
  end

  def test_every_declared_module_exists
    skip "only some faces are loaded" if ENV.key?("RAIDO_TEST_FACES")
    assert_empty(TYPE_NAMES.keys.grep(GEM_NAMES).reject { |name| Object.const_defined?(name) })
  end

  private

  def compare(owner, definition, prefix)
    undeclared = owner.public_instance_methods(false) - definition.methods.keys
    assert_empty undeclared.sort.map { |name| "#{prefix}#{name}" }.join(" "), "these methods have no signature"

    declared = definition.methods.select { |_, method| method.defs.any? { |overload| ours?(overload.member) } }
    absent = declared.keys.reject { |name| owner.method_defined?(name) || owner.private_method_defined?(name) }
    absent -= Kernel.private_instance_methods
    assert_empty (absent - [:new]).sort.map { |name| "#{prefix}#{name}" }.join(" "), "these methods do not exist"
  end

  def ours?(member) = member.location&.buffer&.name.to_s.start_with?(FOLDER)
end
