<?php
// Runs the task that standard input names, in JSON.
use MediaWiki\MediaWikiServices;

require '/usr/share/mediawiki/maintenance/Maintenance.php';
require __DIR__ . '/picture.php';

class Tasks extends Maintenance {
    public function execute() {
        $given = json_decode(file_get_contents('php://stdin'));
        $this->{$given->task}($given);
        echo 'done';
    }

    private function page($title) {
        $pages = MediaWikiServices::getInstance()->getWikiPageFactory();
        return $pages->newFromTitle(Title::newFromText($title));
    }

    private function save($title, $text) {
        $author = User::newFromName('Admin');
        $status = $this->page($title)->doUserEditContent(new WikitextContent($text), $author, '');
        $status->isOK() or $this->fatalError($status);
        DeferredUpdates::doUpdates();
    }

    private function upload($name) {
        $file = MediaWikiServices::getInstance()->getRepoGroup()->getLocalRepo()->newFile($name);
        $author = User::newFromName('Admin');
        $status = $file->upload(picture($name), '', 'A picture.', 0, false, false, $author);
        $status->isOK() or $this->fatalError($status);
    }

    private function fill($given) {
        $user = User::createNew($given->user);
        $user->changeAuthenticationData([
            'username' => $given->user, 'password' => $given->password, 'retype' => $given->password,
        ]);
        $paths = $categories = [];
        foreach ($given->articles as $article) {
            MWTimestamp::setFakeTime($article->date);
            $top = "'''$article->title''' is one of the [[:Category:$article->category|]].\n\n";
            if ($article->image) {
                $this->upload($article->image);
                $top = "[[File:$article->image|thumb|$article->title]]\n$top";
            }
            $end = "\n\n== See also ==\n";
            foreach ($article->related as $number) {
                $end .= "* [[{$given->articles[$number]->title}]]\n";
            }
            $end .= "[[Category:$article->category]]";
            if ($article->revised) {
                $draft = array_slice($article->paragraphs, 0, -1);
                $this->save($article->title, $top . implode("\n\n", $draft) . $end);
            }
            $this->save($article->title, $top . implode("\n\n", $article->paragraphs) . $end);
            $paths[] = Title::newFromText($article->title)->getLocalURL();
            $categories[$article->category] = "* [[:Category:$article->category|]]";
        }
        MWTimestamp::setFakeTime(false);
        foreach (array_keys($categories) as $category) {
            $this->save("Category:$category", "The articles about $category.");
        }
        $this->save('Main Page', "Welcome to the gazetteer.\n" . implode("\n", $categories));
        // Pages were rendered while the later ones that they link to were still missing.
        $this->getDB(DB_PRIMARY)->update('page', ['page_touched' => wfTimestampNow()], '*');
        file_put_contents(getenv('CMS_HOME') . '/data/paths.json', json_encode($paths));
    }

    private function edit($given) {
        $text = $this->page($given->title)->getContent()->getText();
        $heading = '== See also ==';
        $this->save($given->title, str_replace($heading, "$given->paragraph\n\n$heading", $text));
    }

    private function end_sessions($given) {
        $sessions = MediaWiki\Session\SessionManager::singleton();
        $sessions->invalidateSessionsForUser(User::newFromName($given->user));
    }
}

$maintClass = Tasks::class;
require RUN_MAINTENANCE_IF_MAIN;
