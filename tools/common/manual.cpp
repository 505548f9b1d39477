#include "common/manual.hpp"

#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>

namespace spillway::tools {
namespace {

using VisitCommand = std::function<void(const CLI::App& command, const std::string& words)>;

/// Each command comes after those below it.
void each_command(const CLI::App& command, const std::string& words, const VisitCommand& visit) {
  for (const CLI::App* below : command.get_subcommands({}))
    each_command(*below, words + ' ' + below->get_name(), visit);
  visit(command, words);
}

std::vector<const CLI::Option*> options_of(const CLI::App& command) {
  return command.get_options(
      [](const CLI::Option* option) { return !option->get_group().empty(); });
}

std::string roff(std::string text) {
  boost::replace_all(text, "\\", "\\e");
  boost::replace_all(text, "-", "\\-");
  boost::replace_all(text, "\n", "\n\\&");
  return "\\&" + text;
}

std::string man_section(const CLI::App& command) {
  std::string out = roff(command.get_description()) + '\n';
  for (const CLI::Option* option : options_of(command)) {
    if (option->check_lname("help") && command.get_parent() != nullptr) continue;
    out += fmt::format(".TP\n.B {}\n{}\n", roff(option->get_name(true, true)),
                       roff(option->get_description()));
  }
  return out + fmt::format(".PP\n.nf\n{}\n.fi\n", roff(command.get_footer()));
}

}  // namespace

std::string man_page(const CLI::App& program) {
  std::string commands;
  each_command(program, program.get_name(), [&](const CLI::App& command, std::string words) {
    if (&command == &program || !command.get_subcommands({}).empty()) return;
    for (const CLI::Option* option : options_of(command)) {
      if (!option->get_positional()) continue;
      words += fmt::format(fmt::runtime(option->get_required() ? " {}" : " [{}]"),
                           option->get_name(true));
    }
    commands += fmt::format(".SS {}\n{}", roff(words), man_section(command));
  });
  return fmt::format(
      ".TH {0} 1 \"\" \"Spillway {1}\"\n.SH NAME\n{0} \\- {2}\n.SH DESCRIPTION\n{3}{4}"
      ".SH SEE ALSO\nThe manual is in /usr/share/doc/spillway/.\n",
      program.get_name(), SPILLWAY_VERSION, program.get_description(), man_section(program),
      commands.empty() ? "" : ".SH COMMANDS\n" + commands);
}

std::string completion_script(const CLI::App& program, const std::string& shell) {
  std::string cases;
  each_command(program, program.get_name(), [&](const CLI::App& command, const std::string& words) {
    std::string below;
    std::string options;
    for (const CLI::App* next : command.get_subcommands({})) below += next->get_name() + ' ';
    for (const CLI::Option* option : options_of(command)) {
      for (const auto& name : option->get_lnames()) options += "--" + name + ' ';
    }
    cases += fmt::format("    '{} '*) commands='{}' options='{}' ;;\n", words, below, options);
  });
  return fmt::format(R"sh({0}_{3}() {{
  local commands options word=${{COMP_WORDS[COMP_CWORD]}}
  case "{1} ${{COMP_WORDS[*]:1:$((COMP_CWORD - 1))}} " in
{2}  esac
  [[ $word == -* ]] && commands=$options
  COMPREPLY=($(compgen -W "$commands" -- "$word"))
}}
complete -o default -F _{3} {1}
)sh",
                     shell == "zsh" ? "autoload -U +X bashcompinit && bashcompinit\n" : "",
                     program.get_name(), cases,
                     boost::replace_all_copy(program.get_name(), "-", "_"));
}

}  // namespace spillway::tools
