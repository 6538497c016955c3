package e2e

import (
	"io"
	"net/http"
	"testing"

	"cubby/client"
)

// artifactsPage has a download, and a function that paints 60 shades of blue, one for each frame of the screen.
const artifactsPage = `<!doctype html><a href="/file" download>Download</a><script>
async function paint() {
	for (let shade = 0; shade < 60; shade++) {
		document.documentElement.style.background = "rgb(0, 0, " + (255 - shade) + ")";
		await new Promise(requestAnimationFrame);
	}
}
</script>`

func TestScriptsWriteVideosTracesAndOtherFiles(t *testing.T) {
	t.Parallel()
	page := newSite("artifacts.example", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/file" {
			_, _ = io.WriteString(w, "downloaded")
			return
		}
		_, _ = io.WriteString(w, artifactsPage)
	})
	b := create(t, shared.Client, client.CreateRequest{Network: allowing(page.url)})
	for _, script := range []string{"artifacts.py", "videos.cjs"} {
		check(t, b.write(script, readFile(t, "testdata", script)))
	}

	b.sh("python3 artifacts.py " + page.url)
	for _, folder := range []string{"python-launched", "python-resident"} {
		b.wantBlueVideo(folder + "/video.webm")
		wantEqual(t, folder+": the download", b.sh("cat "+folder+"/download.txt"), "downloaded")
		wantEqual(t, folder+": the PDF", b.sh("head -c 5 "+folder+"/page.pdf"), "%PDF-")
		wantContains(t, folder+": the HAR", b.sh("cat "+folder+"/page.har"), page.url, "function paint")
		wantContains(t, folder+": the trace", b.sh("python3 -m zipfile -l "+folder+"/trace.zip"), "trace.trace", ".jpeg")
	}

	b.sh("node videos.cjs " + page.url)
	b.wantBlueVideo("playwright.webm")
	b.wantBlueVideo("puppeteer.webm")
}

// wantBlueVideo decodes a WebM file, and wants several frames in it that show the painted page.
func (b box) wantBlueVideo(path string) {
	b.t.Helper()
	header := must(b.read(path))(b.t)
	wantContains(b.t, path+": its header", header[:min(len(header), 64)], "\x1a\x45\xdf\xa3", "webm")

	// Each frame becomes one pixel, of its average colour.
	b.sh("ffmpeg -v error -xerror -y -i " + path + " -vf scale=1:1:flags=area -pix_fmt rgb24 -f rawvideo pixels")
	pixels := must(b.read("pixels"))(b.t)
	blueFrames := 0
	for i := 0; i+2 < len(pixels); i += 3 {
		if red, blue := pixels[i], pixels[i+2]; red < 64 && blue > 128 {
			blueFrames++
		}
	}
	if blueFrames < 2 {
		b.t.Errorf("%s: %d of its %d frames show the page", path, blueFrames, len(pixels)/3)
	}
}
