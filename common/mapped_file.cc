#include "common/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cerrno>

#include "common/files.h"
#include "common/status.h"

namespace erode {

absl::StatusOr<MappedFile> MapFile(const std::filesystem::path& path) {
  ERODE_ASSIGN_OR_RETURN(const Descriptor file, Descriptor::Open(path, O_RDONLY));
  struct stat facts{};
  fstat(file.number(), &facts);
  if (!S_ISREG(facts.st_mode)) return BadInput(path.string(), ": is not a regular file");
  const auto size = static_cast<size_t>(facts.st_size);
  if (size == 0) return MappedFile();
  void* address = mmap(nullptr, size, PROT_READ, MAP_SHARED, file.number(), 0);
  if (address == MAP_FAILED) return absl::ErrnoToStatus(errno, path.string());
  return MappedFile{{static_cast<const char*>(address), size},
                    {address, [size](void* start) { munmap(start, size); }}};
}

}  // namespace erode
