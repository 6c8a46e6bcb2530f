#include "pemap/Driver/Loader.h"

#include "pemap/Driver/CommandLine.h"
#include "pemap/Driver/SourceText.h"

#include <set>

namespace pemap::driver {
namespace {

/// A constructor that precedes the user's. It is assembly because the outputs
/// of two compilations cannot share a file. In C:
///
///   int file = memfd_create("pemap", MFD_CLOEXEC);
///   write(file, library, sizeof library);
///   sprintf(path, "/proc/%d/fd/%d", getpid(), file);
///   if (!(handle = dlopen(path, RTLD_NOW)))
///     dprintf(2, failure, dlerror()), _exit(1);
///   memcpy(table, dlsym(handle, "pemap_table"), sizeof table);
///
/// The file stays open, so that its path stays unique and a debugger can read
/// it. System calls avoid names that the user's file may define.
constexpr std::string_view Constructor = R"(
	.section .init_array.00100,"aw",@init_array
	.p2align 3
	.quad pemap.load
	.section .rodata
.Lpemap.name: .asciz "pemap"
.Lpemap.path: .asciz "/proc/%d/fd/%d"
.Lpemap.symbol: .asciz "pemap_table"
.Lpemap.failure: .asciz "pemap: error: cannot load kernels: %s\n"
	.text
pemap.load:
	endbr64
	pushq %rbx
	subq $48, %rsp
	leaq .Lpemap.name(%rip), %rdi
	movl $1, %esi
	movl $319, %eax
	syscall
	movl %eax, %ebx
	movl %eax, %edi
	leaq .Lpemap.library(%rip), %rsi
	movl $.Lpemap.librarySize, %edx
	movl $1, %eax
	syscall
	movl $39, %eax
	syscall
	movq %rsp, %rdi
	leaq .Lpemap.path(%rip), %rsi
	movl %eax, %edx
	movl %ebx, %ecx
	xorl %eax, %eax
	call sprintf@PLT
	movq %rsp, %rdi
	movl $2, %esi
	call dlopen@PLT
	testq %rax, %rax
	jz .Lpemap.failed
	movq %rax, %rdi
	leaq .Lpemap.symbol(%rip), %rsi
	call dlsym@PLT
	leaq .Lpemap.table(%rip), %rdi
	movq %rax, %rsi
	movl $.Lpemap.tableSize, %ecx
	rep movsb
	addq $48, %rsp
	popq %rbx
	ret
.Lpemap.failed:
	call dlerror@PLT
	movl $2, %edi
	leaq .Lpemap.failure(%rip), %rsi
	movq %rax, %rdx
	xorl %eax, %eax
	call dprintf@PLT
	movl $1, %edi
	call _exit@PLT
)";

std::string asData(std::string_view Bytes) {
  constexpr size_t PerLine = 64;
  std::string Text;
  for (size_t At = 0; At < Bytes.size(); ++At)
    (Text += At % PerLine == 0 ? "\n\t.byte " : ",") +=
        std::to_string(static_cast<unsigned char>(Bytes[At]));
  return Text + "\n";
}

/// The names in a line that start with our prefix.
Words ourNamesIn(std::string_view Line) {
  Words Names(1);
  for (char C : Line) {
    // `$` marks an immediate operand.
    if ((isIdentifierCharacter(C) && C != '$') || C == '.')
      Names.back() += C;
    else if (!Names.back().empty())
      Names.emplace_back();
  }
  std::erase_if(Names, [](const std::string &Name) {
    return !Name.starts_with("pemap_");
  });
  return Names;
}

} // namespace

Words importsOf(std::string_view HostAssembly) {
  std::set<std::string> Used, Defined;
  for (const std::string &Line : splitAt(HostAssembly, '\n')) {
    const bool Defines = !Line.starts_with('\t') ||
                         Line.starts_with("\t.comm") ||
                         Line.starts_with("\t.set");
    for (const std::string &Name :
         ourNamesIn(Line.substr(0, Line.find_first_of("#\""))))
      (Defines ? Defined : Used).insert(Name);
  }
  Words Imports;
  for (const std::string &Name : Used)
    if (!Defined.contains(Name))
      Imports.push_back(Name);
  return Imports;
}

std::string tableAssembly(const Words &Imports) {
  std::string Text = "\t.section .note.GNU-stack,\"\",@progbits\n"
                     "\t.data\n\t.p2align 3\n\t.globl pemap_table\n"
                     "pemap_table:\n";
  for (const std::string &Name : Imports)
    Text += "\t.quad " + Name + "\n";
  return Text;
}

std::string loaderAssembly(const Words &Imports, std::string_view Library,
                           const std::string &DeviceTag) {
  std::string Text = "\t.att_syntax\n\t.set .Lpemap.librarySize, " +
                     std::to_string(Library.size()) +
                     "\n\t.set .Lpemap.tableSize, " +
                     std::to_string(Imports.size() * sizeof(void *)) + "\n";
  Text += Constructor;
  for (size_t Index = 0; Index < Imports.size(); ++Index)
    Text += Imports[Index] + ":\n\tendbr64\n\tjmp *.Lpemap.table+" +
            std::to_string(Index * sizeof(void *)) + "(%rip)\n";
  Text += "\t.bss\n\t.p2align 3\n.Lpemap.table: .zero .Lpemap.tableSize\n";
  // An archive's index lists only global symbols.
  for (const std::string &Tag : {DeviceTag, std::string(LoaderTag)})
    Text.append("\t.weak " + Tag)
        .append("\n\t.hidden " + Tag)
        .append("\n" + Tag + ": .zero 1\n");
  return Text + "\t.section .rodata\n.Lpemap.library:" + asData(Library);
}

} // namespace pemap::driver
