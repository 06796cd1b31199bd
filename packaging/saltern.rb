class Saltern < Formula
  desc "Runs Salt states on a pool of supervised worker processes"
  homepage "@HOMEPAGE@"
  version "@VERSION@"
  license "Apache-2.0"

  on_macos do
    on_arm do
      url "@URL@/saltern-@VERSION@-aarch64-macos.tar.gz"
      sha256 "@aarch64-macos@"
    end
    on_intel do
      url "@URL@/saltern-@VERSION@-x86_64-macos.tar.gz"
      sha256 "@x86_64-macos@"
    end
  end

  on_linux do
    on_arm do
      url "@URL@/saltern-@VERSION@-aarch64-linux.tar.gz"
      sha256 "@aarch64-linux@"
    end
    on_intel do
      url "@URL@/saltern-@VERSION@-x86_64-linux.tar.gz"
      sha256 "@x86_64-linux@"
    end
  end

  def install
    bin.install "bin/saltern"
    man1.install "share/man/man1/saltern.1.gz"
    doc.install Dir["share/doc/saltern/*"]
    bash_completion.install "share/bash-completion/completions/saltern"
    fish_completion.install "share/fish/vendor_completions.d/saltern.fish"
    zsh_completion.install "share/zsh/site-functions/_saltern"
    return unless OS.mac?

    inreplace "share/saltern/saltern.plist", "/usr/local/bin/saltern", "#{opt_bin}/saltern"
    pkgshare.install "share/saltern/saltern.plist"
  end

  test do
    assert_match "True", shell_output("#{bin}/saltern call --local --root-dir #{testpath} test.ping")
  end
end
